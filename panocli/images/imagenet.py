"""Define the RGB statistics that standardize the input of networks trained on ImageNet."""

import numpy as np

IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
