# The fewest errors.
cues: [scene, gap, content]
refine: [palette, overlap]
scene:
  mirror: true
gap:
  mirror: true
fitted:
  sure: 0.995
