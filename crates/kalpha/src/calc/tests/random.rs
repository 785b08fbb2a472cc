//! Seeded random programs, which must give the same bits on every device.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::agreement::check;

/// In the order of C's ranks.
const TYPES: [&str; 10] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
const INT: usize = 4;
const LONG: usize = 6;
const FLOAT: usize = 8;

struct Writer {
    random: SmallRng,
    /// Nothing is written that OpenCL C leaves undefined and only kalpha defines.
    is_standard: bool,
    /// The types of `n0`, `n1` and on.
    locals: Vec<usize>,
    loops: usize,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    fn cast(&mut self, (text, from): (String, usize), to: usize) -> String {
        match self.is_standard && from >= FLOAT && to < FLOAT {
            true => format!("convert_{}_sat(fmax({text}, -INFINITY * ({})1))", TYPES[to], TYPES[from]),
            false => format!("({})({text})", TYPES[to]),
        }
    }

    fn of_type(&mut self, to: usize, depth: u32) -> String {
        let value = self.expression(depth);
        self.cast(value, to)
    }

    fn integer(&mut self, depth: u32) -> (String, usize) {
        let to = self.random.random_range(0..FLOAT);
        (self.of_type(to, depth), to)
    }

    fn leaf(&mut self) -> (String, usize) {
        let given =
            [("a", 8), ("b", 8), ("c", 8), ("x", 7), ("y", 7), ("px_index", 7), ("sizeX", 7), ("frame", 6)];
        let constants = [
            ("0", 4),
            ("3", 4),
            ("(-1)", 4),
            ("INT_MIN", 4),
            ("33u", 5),
            ("0xFFFFFFFF", 5),
            ("LONG_MIN", 6),
            ("0.1f", 8),
            ("0.7", 9),
        ];
        let local = self.random.random_range(0..=self.locals.len());
        match self.random.random_range(0..5) {
            0 | 1 if local < self.locals.len() => (format!("n{local}"), self.locals[local]),
            2 => constants.choose(&mut self.random).map(|&(text, of)| (text.into(), of)).unwrap(),
            _ => given.choose(&mut self.random).map(|&(text, of)| (text.into(), of)).unwrap(),
        }
    }

    /// Its text and its type.
    fn expression(&mut self, depth: u32) -> (String, usize) {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        let (mut a, of_a) = self.expression(depth);
        let (mut b, of_b) = self.expression(depth);
        let common = of_a.max(of_b).max(INT);
        match self.random.random_range(0..10) {
            0..3 => {
                let operator = self.pick(if common < FLOAT {
                    &["+", "-", "*", "/", "%"]
                } else {
                    &["+", "-", "*", "/"]
                });
                if self.is_standard && [INT, LONG].contains(&common) {
                    (a, b) = (format!("({a} % 9973)"), format!("({b} % 997)"));
                }
                if self.is_standard && common < FLOAT && "/%".contains(operator) {
                    b = format!("({b} | 1)");
                }
                (format!("({a} {operator} {b})"), common)
            }
            3 => (format!("({a} {} {b})", self.pick(&["<", "<=", ">", ">=", "==", "!=", "&&", "||"])), INT),
            4 => {
                let (a, of_a) = self.integer(depth);
                let (b, of_b) = self.integer(0);
                let operator = self.pick(&["&", "|", "^", "<<", ">>"]);
                (
                    format!("({}{a} {operator} {b})", self.pick(&["", "~"])),
                    of_a.max(INT).max(if operator.len() == 1 { of_b } else { 0 }),
                )
            }
            5 => (format!("({} != 0 ? {a} : {b})", self.expression(depth).0), common),
            6 => {
                let to = self.random.random_range(0..TYPES.len());
                (self.cast((a, of_a), to), to)
            }
            7 => {
                let to = self.random.random_range(FLOAT..TYPES.len());
                (
                    format!(
                        "{}({})",
                        self.pick(&["floor", "ceil", "rint", "round", "trunc", "fabs", "sqrt", "-"]),
                        self.cast((a, of_a), to)
                    ),
                    to,
                )
            }
            8 if !self.is_standard => (
                format!("{}({a}, {b})", self.pick(&["min", "max"])),
                if of_a == of_b { of_a } else { common },
            ),
            _ => (format!("IMG_VAL((ulong){} % sizeX, y, in_2)", self.integer(depth).0), FLOAT),
        }
    }

    fn statement(&mut self, depth: u32, is_in_loop: bool) -> String {
        let local = self.random.random_range(0..self.locals.len());
        let condition = format!("{} < {}", self.expression(1).0, self.expression(1).0);
        let block = |this: &mut Self, is_in_loop| {
            format!(
                "{{ {} {} }}",
                this.statement(depth - 1, is_in_loop),
                this.statement(depth - 1, is_in_loop)
            )
        };
        match self.random.random_range(if depth == 0 { 4..10 } else { 0..6 }) {
            0 => format!("if ({condition}) {} else {}", block(self, is_in_loop), block(self, is_in_loop)),
            1 | 2 => {
                self.loops += 1;
                let count = format!("i{}", self.loops);
                let most = self.pick(&["3", "x % 4", "y % 3"]);
                match self.random.random() {
                    true => {
                        format!("for (uint {count} = 0; {count} < {most}; {count}++) {}", block(self, true))
                    }
                    false => {
                        format!("uint {count} = 0; do {} while (++{count} < {most});", block(self, true))
                    }
                }
            }
            3 => {
                let value = self.integer(1).0;
                let [one, two, three] = [(); 3].map(|()| self.statement(0, is_in_loop));
                format!("switch ({value} & 3) {{ case 0: {one} default: {two} break; case 2: {three} }}")
            }
            4 if is_in_loop => format!("if ({condition}) {};", self.pick(&["break", "continue"])),
            5 => format!("k[{} & 3] += {};", self.integer(1).0, self.of_type(5, 2)),
            6 if self.random.random_ratio(1, 4) => {
                format!("if ({condition}) {{ out_px = n{local}; return; }}")
            }
            _ => format!("n{local} = {};", self.of_type(self.locals[local], 2)),
        }
    }

    fn program(&mut self) -> String {
        let mut text = "uint k[4] = {1, 2}; ".to_owned();
        self.locals.clear();
        for local in 0..3 {
            let of = self.random.random_range(0..TYPES.len());
            text += &format!("{} n{local} = {}; ", TYPES[of], self.of_type(of, 2));
            self.locals.push(of);
        }
        text += &self.statement(2, false);
        let shown = self.locals.iter().enumerate().map(|(local, &of)| match of < FLOAT {
            true => format!("(ulong)n{local}"),
            false => format!("(isnan(n{local}) || n{local} == 0 ? 0 : as_ulong((double)n{local}))"),
        });
        format!("{text} out_px = ({} ^ k[x & 3]) % 1000003", shown.collect::<Vec<_>>().join(" * 31 + "))
    }
}

fn check_seeds(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let is_standard = seed % 2 == 0;
        let mut writer =
            Writer { random: SmallRng::seed_from_u64(seed), is_standard, locals: Vec::new(), loops: 0 };
        check(&[(); 16].map(|()| writer.program()), is_standard, 0.0);
    }
}

#[test]
fn random_programs_agree() {
    check_seeds(0..4);
}

#[test]
#[ignore = "compiles for minutes"]
fn many_more_random_programs_agree() {
    std::thread::scope(|scope| {
        (1..=12).for_each(|part| _ = scope.spawn(move || check_seeds(8 * part - 4..8 * part + 4)))
    });
}
