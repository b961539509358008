"""Takes the client's part of the source. Each other part becomes a note of what to install."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDERS = {"client", "protocol"}  # and all the files at the top of the package
LEFT_OUT = """raise ImportError(
    "driftbandit.{name} is not in driftbandit-client, which has only Client and AsyncClient. "
    "Install driftbandit in its place: `pip uninstall driftbandit-client`, and then "
    "`pip install .` in a clone of the repository."
)
"""


class ClientFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here, self._made = Path(self.root), TemporaryDirectory()
        # An sdist has its files already selected, and the repository is not above it.
        root = here if (here / "PKG-INFO").exists() else here.parents[1]
        files = {root / "LICENSE": "LICENSE"} if self.target_name == "sdist" else {}
        if self.target_name == "wheel":
            build_data["extra_metadata"][str(root / "LICENSE")] = "LICENSE"
        package = "src/driftbandit" if self.target_name == "sdist" else "driftbandit"
        for part in (root / "src/driftbandit").iterdir():
            if part.is_file() or part.name in FOLDERS:
                files[part] = f"{package}/{part.name}"
            elif (part / "__init__.py").exists():
                stand_in = Path(self._made.name, f"{part.name}.py")
                stand_in.write_text(LEFT_OUT.format(name=part.name), encoding="utf-8")
                files[stand_in] = f"{package}/{stand_in.name}"
        build_data["force_include"] |= {str(source): place for source, place in files.items()}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._made.cleanup()
