kind: Slice
split_merge: null
