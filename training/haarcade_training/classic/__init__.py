"""Building the cascade of Viola and Jones, in the XML that OpenCV runs."""
