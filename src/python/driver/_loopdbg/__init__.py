"""The part of loopdbg that lives in the user's interpreter. It resumes, observes and reports."""

import os
import sys

# Importing `importlib.machinery` or `typing` here could load a module of the program's instead.
_machinery = sys.modules["_frozen_importlib_external"]
_rename = sys.modules["_imp"]._fix_co_filename


class _Loader(_machinery.SourceFileLoader):  # type: ignore[misc, name-defined]
    """Gives our code a file name in angle brackets, which coverage tools skip."""

    def get_code(self, name: str) -> object:
        # A ban on bytecode is meant for the program's folders, and would slow our every start.
        is_banned, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            code = super().get_code(name)
        finally:
            sys.dont_write_bytecode = is_banned
        _rename(code, f"<loopdbg {name.rpartition('.')[2]}>")
        return code


def load() -> object:
    """Imports the driver and connects it to loopdbg. Gives the function that runs the program."""
    _rename(_Loader.get_code.__code__, "<loopdbg loader>")
    home = sys.path[0]
    for folder in (home, *__path__):
        sys.path_importer_cache[folder] = _machinery.FileFinder(folder, (_Loader, [".py"]))
    # Our imports must come from the standard library, whatever is on the program's path.
    extensions = [it for it in sys.path if it.endswith("lib-dynload")]
    sys.path[:] = [home, os.path.dirname(os.__file__), *extensions]
    # The program imports this one after our folder has left the path.
    __import__("loopdbg")
    from . import script

    return script.connect()
