# COIL-100 as it is downloaded. The view at 0 degrees is the model.
layout: coil
