"""The compiled parts of the OpenCV engine. They check no bounds."""
