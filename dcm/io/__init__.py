"""Read users' files, frames and arrays into the checked values of `dcm.data`."""
