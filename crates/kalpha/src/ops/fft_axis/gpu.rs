use kalpha_gpu::Buffer;

use super::{Kind, Lines, Pass};
use crate::Result;
use crate::device::{Gpu, arguments, defines, index};
use crate::fft_lines::gpu::{Course, LineFft, Transform};

/// What lines that lie side by side should move together.
const CACHE_LINE: usize = 128;

pub(super) struct Fft {
    fft: LineFft,
    double: bool,
}

pub(super) fn transform(lines: Lines, double: bool) -> Transform {
    let abreast = (CACHE_LINE / if double { 16 } else { 8 }).min(lines.inner.next_power_of_two());
    Transform { length: lines.length, course: Course::Forward, double, abreast }
}

impl Fft {
    pub fn new(gpu: &Gpu, lines: Lines, double: bool) -> Result<Self> {
        index(lines.outer * lines.inner)?;
        let (source, target) = match lines.kind {
            Kind::Complex => ("cplx", "cplx"),
            Kind::FromReal => ("real", "cplx"),
            Kind::ToReal => ("cplx", "real"),
        };
        let template = defines!(
            SOURCE = source,
            TARGET = target,
            FROM_REAL = u8::from(lines.kind == Kind::FromReal),
            TO_REAL = u8::from(lines.kind == Kind::ToReal),
            INNER = if lines.inner > 1 { "inner" } else { "1" },
        ) + include_str!("kernel.cl");
        Ok(Self { fft: LineFft::new(gpu, transform(lines, double), &template)?, double })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        lines: Lines,
        source: Option<&Buffer>,
        target: &Buffer,
        pass: Pass,
    ) -> Result<()> {
        let [from, to] = lines.pitches(source.is_none()).map(|pitch| (pitch * lines.inner) as u64);
        let [sign, scale] = [if pass.inverse { -1.0 } else { 1.0 }, pass.scale]
            .map(|value| Gpu::real_argument(self.double, value));
        let own = arguments![source.unwrap_or(target), target, index(lines.inner)?, from, to, sign, scale];
        self.fft.run(gpu, lines.outer * lines.inner, &own)
    }
}
