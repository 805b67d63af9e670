# What `make quick` lays over params.yaml: few trials, and no download.
