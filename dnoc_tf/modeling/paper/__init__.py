"""The paper's captioner: SM-P and the object memory. The other writers build on it."""
