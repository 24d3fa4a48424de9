//! Weighted ridge regression on a handful of features.

/// The normal equations of a regression whose first feature is the constant 1.
pub(super) struct Regression<const N: usize> {
    moments: [[f32; N]; N],
    targets: [f32; N],
    squares: f32,
}

impl<const N: usize> Regression<N> {
    pub(super) fn new() -> Self {
        Self { moments: [[0.0; N]; N], targets: [0.0; N], squares: 0.0 }
    }

    pub(super) fn add(&mut self, features: &[f32; N], target: f32, weight: f32) {
        for ((row, sum), feature) in self.moments.iter_mut().zip(&mut self.targets).zip(features) {
            let weighted = weight * feature;
            *sum += weighted * target;
            for (moment, other) in row.iter_mut().zip(features) {
                *moment += weighted * other;
            }
        }
        self.squares += weight * target * target;
    }

    /// The coefficients, all but the constant's pulled towards zero by `ridge` times the target's
    /// variance, so that the pull is the same for a calm load and a wild one.
    pub(super) fn solve(self, ridge: f32) -> [f32; N] {
        let Self { moments: mut matrix, targets: mut answer, squares } = self;
        let weight = matrix[0][0];
        let variance = (squares / weight - (answer[0] / weight).powi(2)).max(1e-4);
        for (index, row) in matrix.iter_mut().enumerate().skip(1) {
            // The second term keeps a pivot above rounding error when two features are the same.
            row[index] += ridge * variance + 1e-4 * row[index];
        }
        // The matrix is positive definite, so elimination needs no pivoting.
        for pivot in 0..N {
            let pivot_row = matrix[pivot];
            for other in (0..N).filter(|&other| other != pivot) {
                let factor = matrix[other][pivot] / pivot_row[pivot];
                for (value, above) in matrix[other].iter_mut().zip(pivot_row) {
                    *value -= factor * above;
                }
                answer[other] -= factor * answer[pivot];
            }
        }
        std::array::from_fn(|index| answer[index] / matrix[index][index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_a_plane() {
        let mut regression = Regression::new();
        for (x, y) in [(0.0, 1.0), (1.0, 0.0), (2.0, 5.0), (3.0, 1.0), (-1.0, 2.0)] {
            regression.add(&[1.0, x, y], 4.0 + 2.0 * x - 3.0 * y, 1.0);
        }
        for (found, expected) in regression.solve(0.0).into_iter().zip([4.0, 2.0, -3.0]) {
            assert!((found - expected).abs() < 0.01, "{found} is not {expected}");
        }
    }
}
