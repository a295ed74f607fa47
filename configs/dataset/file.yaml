# docs/data.md explains each setting.
name: file
path: ???
columns: null
exclude: null
column_types: null
label: null
id: null
header: null
skip: null
footer: null
missing: null
delimiter: null
decimal: null
sheet: null
encoding: utf-8
