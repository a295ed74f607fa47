kind: PitmanYor
discount: 0.25
