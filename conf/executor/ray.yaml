# The other settings and their meaning are in objrec_gpu/engine/settings.py.
name: ray
