# The method that won the 2011 contest, kept as the reference.
method: contest-2011
cues: [colour]
refine: [keypoints]
restore: false
