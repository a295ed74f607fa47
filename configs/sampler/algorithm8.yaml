kind: Algorithm8
m: 3
auxiliary: both
reuse: false
split_merge: null
