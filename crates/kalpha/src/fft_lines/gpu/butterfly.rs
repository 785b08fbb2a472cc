//! Straight-line code for a short transform in registers.

use std::f64::consts::TAU;
use std::fmt::Write;

/// Kernel source that is being written. A value is the name of a variable of type `cplx`.
pub(super) struct Code {
    pub text: String,
    double: bool,
    values: usize,
}

impl Code {
    pub fn new(double: bool) -> Self {
        Self { text: String::new(), double, values: 0 }
    }

    pub fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "    {line}");
    }

    fn name(&mut self) -> String {
        self.values += 1;
        format!("z{}", self.values)
    }

    /// A new value.
    pub fn value(&mut self, expression: impl std::fmt::Display) -> String {
        let name = self.name();
        self.line(format_args!("const cplx {name} = {expression};"));
        name
    }

    /// New variables, to be assigned later.
    pub fn variables(&mut self, count: usize) -> Vec<String> {
        let names: Vec<_> = (0..count).map(|_| self.name()).collect();
        self.line(format_args!("cplx {};", names.join(", ")));
        names
    }

    fn number(&self, value: f64) -> String {
        if self.double { format!("{value:e}") } else { format!("{:e}f", value as f32) }
    }

    /// The sums over n of `inputs[n]` exp(`sign` 2 pi i k n / length), for each k.
    pub fn transform(&mut self, inputs: &[String], sign: f64) -> Vec<String> {
        let length = inputs.len();
        let Some(prime) = (2..=length).find(|&divisor| length.is_multiple_of(divisor)) else {
            return inputs.to_vec();
        };
        let mut power = prime;
        while length.is_multiple_of(power * prime) {
            power *= prime;
        }
        match length {
            2 => ["+", "-"].map(|op| self.value(format_args!("{} {op} {}", inputs[0], inputs[1]))).to_vec(),
            _ if length == prime => self.odd_prime(inputs, sign),
            _ if length > power => self.coprime(inputs, power, sign),
            _ => self.composite(inputs, if length.is_multiple_of(8) { 4 } else { prime }, sign),
        }
    }

    /// Cooley and Tukey's split into transforms of `first` and of the rest.
    fn composite(&mut self, inputs: &[String], first: usize, sign: f64) -> Vec<String> {
        let length = inputs.len();
        let second = inputs.len() / first;
        let columns: Vec<Vec<String>> = (0..second)
            .map(|n| {
                let column: Vec<_> = inputs[n..].iter().step_by(second).cloned().collect();
                let column = self.transform(&column, sign);
                column.iter().enumerate().map(|(k, value)| self.rotate(value, n * k, length, sign)).collect()
            })
            .collect();
        let rows = self.across(&columns, sign);
        (0..length).map(|k| rows[k % first][k / first].clone()).collect()
    }

    /// Good and Thomas's split, which needs no twiddle factors.
    fn coprime(&mut self, inputs: &[String], first: usize, sign: f64) -> Vec<String> {
        let length = inputs.len();
        let second = inputs.len() / first;
        let columns: Vec<Vec<String>> = (0..second)
            .map(|n| {
                let column: Vec<_> =
                    (0..first).map(|m| inputs[(m * second + n * first) % length].clone()).collect();
                self.transform(&column, sign)
            })
            .collect();
        let rows = self.across(&columns, sign);
        (0..length).map(|k| rows[k % first][k % second].clone()).collect()
    }

    fn across(&mut self, columns: &[Vec<String>], sign: f64) -> Vec<Vec<String>> {
        let row = |k: usize| columns.iter().map(|column| column[k].clone()).collect::<Vec<_>>();
        (0..columns[0].len()).map(|k| self.transform(&row(k), sign)).collect()
    }

    /// The direct sum, with inputs and outputs paired by their symmetry.
    fn odd_prime(&mut self, inputs: &[String], sign: f64) -> Vec<String> {
        let length = inputs.len();
        let mut pairs = |op: &str| -> Vec<String> {
            (1..=length / 2)
                .map(|n| self.value(format_args!("{} {op} {}", inputs[n], inputs[length - n])))
                .collect()
        };
        let sums = pairs("+");
        let differences = pairs("-");
        let mut outputs = vec![self.value(format_args!("{} + {}", inputs[0], sums.join(" + "))); length];
        for k in 1..=length / 2 {
            let series = |values: &[String], wave: fn(f64) -> f64| {
                let angle = |n: usize| sign * TAU * (n * k % length) as f64 / length as f64;
                let terms =
                    (1..).zip(values).map(|(n, value)| format!("{} * {value}", self.number(wave(angle(n)))));
                terms.collect::<Vec<_>>().join(" + ")
            };
            let cosines = series(&sums, f64::cos);
            let sines = series(&differences, f64::sin);
            let even = self.value(format_args!("{} + {cosines}", inputs[0]));
            let odd = self.value(format_args!("times_i({sines})"));
            outputs[k] = self.value(format_args!("{even} + {odd}"));
            outputs[length - k] = self.value(format_args!("{even} - {odd}"));
        }
        outputs
    }

    /// `value` exp(`sign` 2 pi i `steps` / `length`).
    fn rotate(&mut self, value: &str, steps: usize, length: usize, sign: f64) -> String {
        let (sin, cos) = (sign * TAU * steps as f64 / length as f64).sin_cos();
        if steps == 0 {
            value.to_owned()
        } else if 4 * steps == length {
            self.value(format_args!("{}({value})", if sign > 0.0 { "times_i" } else { "over_i" }))
        } else {
            let cos = self.number(cos);
            let sin = self.number(sin);
            self.value(format_args!("times({value}, make_cplx({cos}, {sin}))"))
        }
    }
}
