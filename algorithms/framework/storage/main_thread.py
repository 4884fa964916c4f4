"""Runs a function on the main thread from a background task, as QGIS does for a model's steps."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import ClassVar

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QCoreApplication, QMetaObject, QObject, Qt, QThread, pyqtSlot

_POLL_SECONDS = 0.05


def run_on_main_thread(function: Callable[[], None], feedback: QgsFeedback) -> bool:
    """Wait for `function` and raise what it raises. Return False if `feedback` was cancelled before it started.

    A blocking connection would deadlock when QGIS cancels a task and waits for it, as it does on exit.
    """
    main_thread = QCoreApplication.instance().thread()
    if QThread.currentThread() == main_thread:
        function()
        return True
    call = _QueuedCall(function)
    call.moveToThread(main_thread)
    QMetaObject.invokeMethod(call, "run", Qt.ConnectionType.QueuedConnection)
    while not wait([call.future], _POLL_SECONDS).done:
        if feedback.isCanceled() and call.future.cancel():
            return False
    call.future.result()
    return True


class _QueuedCall(QObject):
    # Keeps a call alive until its event is delivered, even if the caller has stopped waiting.
    _pending: ClassVar[set[_QueuedCall]] = set()

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self.future: Future[None] = Future()
        self._function = function
        self._pending.add(self)

    @pyqtSlot()
    def run(self) -> None:
        self._pending.discard(self)
        if self.future.set_running_or_notify_cancel():
            try:
                self._function()
            except BaseException as error:  # noqa: BLE001 - the waiting thread raises it.
                self.future.set_exception(error)
            else:
                self.future.set_result(None)
