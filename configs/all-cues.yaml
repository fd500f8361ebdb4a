# Every cue on every pair: for studying the cues, and for fitting a fusion from scratch.
cues: [scene, gap, content, palette, overlap, colour, keypoints, gradients, strips]
refine: []
