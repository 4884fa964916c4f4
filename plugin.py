"""The plugin's entry point: registers the Processing provider, the translation and the menu."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator
from qgis.PyQt.QtWidgets import QAction

from .algorithms.framework.resources import ROOT, load_icon
from .algorithms.framework.text import tr
from .provider import MODEL_IDS, DiseaseMappingProvider, load_example_model


class DiseaseMappingPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: DiseaseMappingProvider | None = None
        self.actions: list[QAction] = []
        self.translator = QTranslator()
        if self.translator.load(QLocale(QgsApplication.locale()), "diseasemap", "_", str(ROOT / "i18n")):
            QCoreApplication.installTranslator(self.translator)

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = DiseaseMappingProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        entries: list[tuple[str, str, Callable[[], None]]] = [("loadsample", tr("Load Sample Data"), self.load_sample)]
        for model_id in MODEL_IDS:
            title = QgsApplication.processingRegistry().algorithmById(f"diseasemap:{model_id}").displayName()
            entries.append(("model", tr("Open the Model “{title}”…", title=title), partial(self.open_model, model_id)))
        for icon_name, title, handler in entries:
            action = QAction(load_icon(icon_name), title, self.iface.mainWindow())
            action.triggered.connect(lambda _, handler=handler: handler())
            self.iface.addPluginToMenu(tr("Disease Mapping"), action)
            self.actions.append(action)

    def unload(self) -> None:
        for action in self.actions:
            self.iface.removePluginMenu(tr("Disease Mapping"), action)
            action.deleteLater()
        self.actions.clear()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
        QCoreApplication.removeTranslator(self.translator)

    def load_sample(self) -> None:
        import processing

        processing.runAndLoadResults("diseasemap:loadsample", {"OUTPUT": "TEMPORARY_OUTPUT"})

    def open_model(self, model_id: str) -> None:
        from processing.modeler.ModelerDialog import ModelerDialog

        designer = ModelerDialog.create(load_example_model(model_id))
        # Newer QGIS 4 has no signal of this name; there, a saved copy reaches the toolbox when the designer closes.
        signal = getattr(designer, "update_model", designer.destroyed)
        signal.connect(QgsApplication.processingRegistry().providerById("model").refreshAlgorithms)
        designer.show()
