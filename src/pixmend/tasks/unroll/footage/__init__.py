"""What samples are cut from: a virtual camera over stills and videos, and LMDB sets."""
