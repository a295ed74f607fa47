"""The compiled core. Its .pxd files are installed, and are the contracts for extensions."""
