"""`dcm.fit`, its options and its labelled result."""
