"""The parts of the Navigator. All positions here are measured from the corner of its grid."""
