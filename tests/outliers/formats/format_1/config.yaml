# Measured on every pair: colour, keypoints, scene, palette, overlap, gradients, strips.
cues: ["colour"]
# Costly cues, measured in this order and only where the answer may depend on them.
refine: ["keypoints"]
# How cues are fused and pictures grouped: fitted, or contest-2011.
method: "contest-2011"
# Fewest pictures in a panorama; null for a majority of its series.
least_panorama: null
# Seconds a picture after which a worker counts as hung.
timeout: 30

# The fitted method.
fitted:
  # Coefficients made by `panocli calibrate`; null for the shipped ones.
  model: null
  # Each `refine` cue measures the pairs of pictures whose confidence is under this.
  sure: 0.99

# The contest-2011 method.
contest:
  # Pixels outside the intersection, of 90000, that give the distances 0, 0.5 and 1.
  colour_knots: [51000, 59300, 90000]
  # Inliers that give the distances 0, 0.5 and 1.
  keypoint_knots: [21, 12, 0]
  # The fused distance is min(colour_weight * colour, keypoints).
  colour_weight: 0.66
  # Every link up to this distance is merged.
  threshold: 0.3

# The cue of scenedist.
scene:
  # A network made by `panocli train`; null for the shipped one.
  weights: null
  # Also look at each picture's mirror image: twice the cost, fewer errors.
  mirror: false

# The cue of histdist.
colour:
  # Bins of Y.
  luma_bins: 12
  # Bins of Cr, and of Cb.
  chroma_bins: 256
  # Equal horizontal bands, so that sky meets sky.
  bands: 4

# The cue of featdist.
keypoints:
  # Least contrast of a FAST corner.
  fast_threshold: 10
  # Levels of the Gaussian pyramid.
  levels: 4
  # Most corners kept a picture. Published: all, about 10000.
  points: 3000
  # How nearest neighbours are found: exact, or flann (published).
  search: "exact"
  # Leaves that flann visits.
  checks: 128
  # Distance between descriptors: l2, or l1.
  norm: "l2"
  # Matches whose rows differ by more pixels, of 300, are dropped.
  row_gap: 100
  # Most RANSAC draws.
  draws: 10000
  # RANSAC stops at this many inliers.
  enough_inliers: 100
