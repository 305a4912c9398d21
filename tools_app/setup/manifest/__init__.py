"""A set-up as a YAML file. `parts/` has a module for each of the file's sections."""

from tools_app.setup.manifest.applying import apply
from tools_app.setup.manifest.exporting import export, unknown_tools
from tools_app.setup.manifest.reading import MAX_BYTES, ManifestError, UnknownName

__all__ = ["MAX_BYTES", "ManifestError", "UnknownName", "apply", "export", "unknown_tools"]
