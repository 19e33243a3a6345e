"""The Python API, which `pixmend` exports. Each function joins a task to an engine."""
