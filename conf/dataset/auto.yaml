# Tell the layout from what SET holds.
layout: auto
