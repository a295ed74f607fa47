"""The test suite of dpmm."""
