# Defaults and their meaning are in objrec_gpu/web/settings.py.
defaults:
  - objrec_schema/serve@_here_
  - method: auto
  - executor: local
  - runs
  - _self_

token: ${oc.env:OBJREC_TOKEN,null}
