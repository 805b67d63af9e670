"""Jupyter kernels that are forked from one server, which has imported warm_up.py.

Each notebook still has a process of its own, but the libraries are loaded once for them all.
"""

import multiprocessing
import os
import sys
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import gettempdir
from threading import Thread
from typing import Any
from uuid import uuid4

from jupyter_client import AsyncKernelManager, KernelConnectionInfo
from jupyter_client.provisioning import LocalProvisioner


def start_server() -> None:
    """Kernels get the environment as it is now."""
    if sys.platform == "linux":  # macOS's own libraries may crash after a fork
        forkserver.set_forkserver_preload(["warm_up"])
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"  # as a kernel sets it
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # likewise
    forkserver.ensure_running()


def end_with_caller() -> None:
    if caller := multiprocessing.parent_process():
        caller.join()
        os._exit(1)


def run_kernel(arguments: list[str], folder: Path) -> None:
    from ipykernel.kernelapp import IPKernelApp  # only a kernel needs it

    Thread(target=end_with_caller, daemon=True).start()
    os.chdir(folder)
    IPKernelApp.launch_instance(arguments, parent_handle=os.getppid())  # or it prints advice


class Forker(LocalProvisioner):
    """Jupyter's way of starting and stopping a kernel, with a fork in place of a new Python."""

    fork: BaseProcess | None = None

    @property
    def has_process(self) -> bool:
        return self.fork is not None

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> KernelConnectionInfo:
        arguments = cmd[cmd.index("-f") :], kwargs["cwd"]
        context = multiprocessing.get_context("forkserver")
        self.fork = context.Process(target=run_kernel, args=arguments)
        self.fork.start()
        return self.connection_info

    async def poll(self) -> int | None:
        return self.fork.exitcode if self.fork else 0

    async def wait(self) -> int | None:
        if self.fork:
            self.fork.join()
        code, self.fork = await self.poll(), None
        return code

    async def kill(self, restart: bool = False) -> None:
        if self.fork:
            self.fork.kill()

    async def terminate(self, restart: bool = False) -> None:
        if self.fork:
            self.fork.terminate()


class Manager(AsyncKernelManager):
    def __init__(self, **settings: Any) -> None:
        if os.name == "posix":
            # A free TCP port can be taken by another kernel's client before our kernel binds it.
            settings |= {"transport": "ipc", "ip": f"{gettempdir()}/kernel-{uuid4().hex}"}
        super().__init__(**settings)
        self.provisioner = Forker(kernel_spec=self.kernel_spec, parent=self)
