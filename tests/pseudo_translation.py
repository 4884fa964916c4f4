"""A language in which no text equals its English source, with German number formats."""

from contextlib import contextmanager

from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator

from diseasemap.algorithms.framework.text import TRANSLATION_CONTEXT


class PseudoTranslator(QTranslator):
    def __init__(self):
        super().__init__()
        self.requested_texts = set()

    def isEmpty(self):
        return False

    def translate(self, context, text, disambiguation=None, n=-1):
        if context != TRANSLATION_CONTEXT:
            return None
        self.requested_texts.add(text)
        return f"«{text}»"


@contextmanager
def install_pseudo_translation():
    translator, locale = PseudoTranslator(), QLocale()
    QCoreApplication.installTranslator(translator)
    QLocale.setDefault(QLocale("de_DE"))
    try:
        yield translator
    finally:
        QLocale.setDefault(locale)
        QCoreApplication.removeTranslator(translator)
