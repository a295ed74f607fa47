"""From a table and a declared model to running chains and their draws."""
