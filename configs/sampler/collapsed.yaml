kind: Collapsed
split_merge: null
