# The small network alone.
cues: [scene]
refine: []
