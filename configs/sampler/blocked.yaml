kind: Blocked
block_rows: 128
scan_rows: 4
split_merge: null
