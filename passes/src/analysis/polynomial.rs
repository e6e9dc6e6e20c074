//! Sums of products of values, in which addresses and loop bounds are compared.

use std::collections::BTreeMap;

use omplower_ir::Value;

/// Larger polynomials are of no use, and would take more than linear time.
const MOST_TERMS: usize = 24;
const MOST_DEGREE: usize = 4;

/// The coefficient of each product of values. The factors are sorted, and no coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Polynomial(BTreeMap<Vec<Value>, i64>);

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self((number != 0).then(|| (Vec::new(), number)).into_iter().collect())
    }
}

impl From<Value> for Polynomial {
    fn from(value: Value) -> Self {
        Self(BTreeMap::from([(vec![value], 1)]))
    }
}

/// Each operation gives `None` if it overflows or grows too large.
impl Polynomial {
    pub fn as_number(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Value], i64)> {
        self.0.iter().map(|(factors, &coefficient)| (&factors[..], coefficient))
    }

    /// The values that occur in it, some perhaps twice.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.0.keys().flatten().copied()
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.plus_multiple(other, 1)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus_multiple(other, -1)
    }

    pub fn plus_multiple(&self, other: &Self, times: i64) -> Option<Self> {
        let mut sum = self.clone();
        for (factors, coefficient) in other.terms() {
            sum.add_term(factors.to_vec(), coefficient.checked_mul(times)?)?;
        }
        Some(sum)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut factors = [left, right].concat();
                factors.sort_unstable();
                product.add_term(factors, a.checked_mul(b)?)?;
            }
        }
        Some(product)
    }

    /// The polynomials `slope` and `rest`, free of `value`, that make this `slope * value + rest`.
    pub fn split(&self, value: Value) -> Option<(Self, Self)> {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for (factors, coefficient) in self.terms() {
            let others: Vec<Value> =
                factors.iter().copied().filter(|&factor| factor != value).collect();
            match factors.len() - others.len() {
                0 => rest.add_term(others, coefficient)?,
                1 => slope.add_term(others, coefficient)?,
                _ => return None,
            }
        }
        Some((slope, rest))
    }

    pub fn substitute(&self, value: Value, replacement: &Self) -> Option<Self> {
        let (slope, rest) = self.split(value)?;
        rest.plus(&slope.times(replacement)?)
    }

    /// The number by which `unit` must be multiplied to give this.
    pub fn ratio_to(&self, unit: &Self) -> Option<i64> {
        let (factors, coefficient) = unit.terms().next()?;
        let ratio = self.0.get(factors).copied().unwrap_or(0).checked_div(coefficient)?;
        (Self::default().plus_multiple(unit, ratio)? == *self).then_some(ratio)
    }

    fn add_term(&mut self, factors: Vec<Value>, coefficient: i64) -> Option<()> {
        let (sum, degree) =
            (self.0.remove(&factors).unwrap_or(0).checked_add(coefficient)?, factors.len());
        if sum != 0 {
            self.0.insert(factors, sum);
        }
        (self.0.len() <= MOST_TERMS && degree <= MOST_DEGREE).then_some(())
    }
}
