"""Run the tools in these folders from the repository's root, as `python -m tools.FOLDER.NAME`."""
