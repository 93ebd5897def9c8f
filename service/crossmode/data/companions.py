"""The files that may be sent beside an upload. The client imports this, so it stays light."""

COMPANION_ROLES: dict[str, str] = {
    "mask": "For images: an image on the same grid, whose nonzero voxels are kept.",
    "atlas": "For images: a label image on the same grid, to average over each region.",
    "regions": "The names of the regions in order, or a table that also gives their networks.",
    "subjects": "The subjects' ids in order, for a file that does not hold them.",
    "dictionary": "For a REDCap export: its data dictionary.",
}
