//! Sums of products of values, in which addresses and loop bounds are compared.

use omplower_ir::Value;

/// Larger polynomials are of no use, and would take more than linear time.
const MOST_TERMS: usize = 24;
const MOST_DEGREE: usize = 4;

/// The factors of a product, sorted, so that the unused places come first.
type Product = [Option<Value>; MOST_DEGREE];

const ONE: Product = [None; MOST_DEGREE];

/// Products in rising order, each with a coefficient that is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Polynomial(Vec<(Product, i64)>);

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self((number != 0).then_some((ONE, number)).into_iter().collect())
    }
}

impl From<Value> for Polynomial {
    fn from(value: Value) -> Self {
        let mut product = ONE;
        product[MOST_DEGREE - 1] = Some(value);
        Self(vec![(product, 1)])
    }
}

/// Each operation gives `None` if it overflows or grows too large.
impl Polynomial {
    pub fn as_number(&self) -> Option<i64> {
        match self.0[..] {
            [] => Some(0),
            [(ONE, number)] => Some(number),
            _ => None,
        }
    }

    /// The value that it is, if it is just one.
    pub fn as_value(&self) -> Option<Value> {
        self.values().next().filter(|&value| *self == value.into())
    }

    pub fn coefficients(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|&(_, coefficient)| coefficient)
    }

    /// Each term: its coefficient, and its factors in rising order.
    pub fn terms(&self) -> impl Iterator<Item = (i64, impl Iterator<Item = Value> + Clone)> {
        self.0
            .iter()
            .map(|(product, coefficient)| (*coefficient, product.iter().flatten().copied()))
    }

    /// The one term with that `coefficient` and these `factors`.
    pub fn term(coefficient: i64, mut factors: impl Iterator<Item = Value>) -> Option<Self> {
        factors.try_fold(Self::from(coefficient), |product, factor| product.times(&factor.into()))
    }

    /// The other terms, and the constant one.
    pub fn without_constant(&self) -> (Self, i64) {
        match self.0.split_first() {
            Some((&(ONE, number), rest)) => (Self(rest.to_vec()), number),
            _ => (self.clone(), 0),
        }
    }

    pub fn has(&self, value: Value) -> bool {
        self.values().any(|it| it == value)
    }

    /// The values that occur in it, some perhaps twice.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.0.iter().flat_map(|(product, _)| product).flatten().copied()
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.plus_multiple(other, 1)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus_multiple(other, -1)
    }

    pub fn plus_multiple(&self, other: &Self, times: i64) -> Option<Self> {
        let mut sum = Self(Vec::with_capacity(self.0.len() + other.0.len()));
        sum.0.extend(&self.0);
        for &(product, coefficient) in &other.0 {
            sum.add_term(product, coefficient.checked_mul(times)?)?;
        }
        Some(sum)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut result = Self::default();
        for &(left, a) in &self.0 {
            for &(right, b) in &other.0 {
                let mut product = left;
                for &factor in right.iter().flatten() {
                    *product.iter_mut().find(|place| place.is_none())? = Some(factor);
                }
                result.add_term(product, a.checked_mul(b)?)?;
            }
        }
        Some(result)
    }

    /// The polynomials `slope` and `rest`, free of `value`, that make this `slope * value + rest`.
    pub fn split(&self, value: Value) -> Option<(Self, Self)> {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for &(product, coefficient) in &self.0 {
            let others = product.map(|factor| factor.filter(|&factor| factor != value));
            match product.iter().filter(|&&factor| factor == Some(value)).count() {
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
        let ratio =
            self.coefficients().next().unwrap_or(0).checked_div(unit.coefficients().next()?)?;
        (Self::default().plus_multiple(unit, ratio)? == *self).then_some(ratio)
    }

    /// The multiple of `unit` that comes nearest to this in the greatest term of `unit`.
    pub fn nearest_multiple(&self, unit: &Self) -> Option<i64> {
        let &(product, divisor) = unit.0.last()?;
        let dividend = self.0.iter().find(|term| term.0 == product).map_or(0, |term| term.1);
        let half = divisor.checked_abs()? / 2;
        dividend.checked_add(dividend.signum() * half)?.checked_div(divisor)
    }

    /// Of two strides through an array, that of the outer dimension has the greater magnitude.
    pub fn magnitude(&self) -> impl Ord + use<> {
        self.0.last().map(|&(product, coefficient)| (product, coefficient.unsigned_abs()))
    }

    fn add_term(&mut self, mut product: Product, coefficient: i64) -> Option<()> {
        product.sort_unstable();
        match self.0.binary_search_by_key(&product, |&(known, _)| known) {
            Ok(position) => self.0[position].1 = self.0[position].1.checked_add(coefficient)?,
            Err(position) => self.0.insert(position, (product, coefficient)),
        }
        self.0.retain(|&(_, coefficient)| coefficient != 0);
        (self.0.len() <= MOST_TERMS).then_some(())
    }
}
