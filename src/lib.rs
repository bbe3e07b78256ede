//! Focused ultrasound with high-order, matrix-free finite elements.
