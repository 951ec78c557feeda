# auto with the embedding as one more cue. It needs the extra "embedding", and downloads its model once.
defaults:
  - auto
  - _self_

name: deep
cues: [mns, histogram, embedding]
