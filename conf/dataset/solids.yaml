# Rendered objects of the six kinds in the PLASTIQUE paper. Their figures are not the paper's.
layout: solids
