"""The stored formats. Every key is written out in this package, so that renaming code cannot change a file."""
