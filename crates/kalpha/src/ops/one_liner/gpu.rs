use kalpha_expr::{Fault, Parameter, Program, Scalar};
use kalpha_gpu::{Argument, Buffer, EXACT_ARITHMETIC, Kernel};
use kalpha_io::Dtype;

use super::{Frames, MOST_PIXELS, Window, scalar};
use crate::device::{Gpu, arguments, defines, index};
use crate::error::{Result, error};

const THREADS: usize = 256;
/// Longer lines are not bound by memory, and are slow to compile several times over.
const SHORT_LINE: usize = 100;
const NO_FAULT: u32 = u32::MAX;

pub(super) struct OneLiner {
    kernel: Kernel,
    named_inputs: u64,
    parameters: Vec<Parameter>,
    turns: usize,
    faults: Buffer,
    sites: usize,
}

/// The pixels of each thread.
fn turns(program: &Program) -> usize {
    if program.has_loops() || program.length() > SHORT_LINE { 1 } else { 2 }
}

/// The kernel for inputs of `dtypes`.
pub(crate) fn source(program: &Program, dtypes: &[Dtype]) -> String {
    let inputs = || dtypes.iter().enumerate().map(|(input, &dtype)| (input, scalar(dtype).name()));
    let pointers = inputs().filter(|(input, _)| program.named_inputs >> input & 1 == 1);
    let pointers = pointers.map(|(input, name)| format!(",\n    __global const {name}* restrict in_{input}"));
    let numbers = program
        .parameters()
        .into_iter()
        .map(|number| format!(",\n    {} {}", number.scalar.name(), number.name()));
    let loads = inputs().filter(|(input, _)| program.reads_own_pixel(*input));
    let kernel = include_str!("kernel.cl")
        .replace("$PARAMETERS", &pointers.chain(numbers).collect::<String>())
        .replace(
            "$LOADS\n",
            &loads.map(|(input, name)| format!("    LOAD({name}, {input})\n")).collect::<String>(),
        )
        .replace(
            "$STATEMENTS\n",
            &program.statements().iter().map(|line| format!("        {line}\n")).collect::<String>(),
        );
    let names =
        defines!(THREADS = THREADS, TURNS = turns(program), HAS_LOOPS = u8::from(program.has_loops()));
    format!("{EXACT_ARITHMETIC}\n{names}{kernel}")
}

impl OneLiner {
    pub fn new(gpu: &Gpu, program: &Program, dtypes: &[Dtype]) -> Result<Self> {
        if program.needs_double() && !gpu.properties().double_support {
            return Err(error!(
                Device,
                "{} has no double precision, which the line computes in. Write numbers as 0.5f, and cast integers \
                 with (float), or use --device cpu",
                gpu.properties().name
            ));
        }
        gpu.real(dtypes.contains(&Dtype::F64))?;
        Ok(Self {
            kernel: gpu.build(&source(program, dtypes))?.kernel("one_liner")?,
            named_inputs: program.named_inputs,
            parameters: program.parameters(),
            turns: turns(program),
            faults: gpu.table(&vec![NO_FAULT; 1 + program.sites()])?,
            sites: program.sites(),
        })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        inputs: &[Frames],
        defines: &[f64],
        window: &Window,
        out: &Buffer,
    ) -> Result<Option<(usize, Fault)>> {
        let held = window.pixels(&window.held);
        let wanted = window.pixels(&window.rows);
        let singles = inputs.iter().rev().fold(0, |bits, input| bits << 1 | u64::from(input.is_single));
        let named = inputs.iter().enumerate().filter(|(input, _)| self.named_inputs >> input & 1 == 1);
        let pointers = named.map(|(_, input)| input.bytes.buffer().map(Argument::Buffer));
        let numbers = self.parameters.iter().map(|&Parameter { define, scalar }| match scalar {
            Scalar::Long => Argument::number(defines[define] as i64),
            _ => Gpu::real_argument(scalar == Scalar::Double, defines[define]),
        });
        let varying = pointers.chain(numbers.map(Ok)).collect::<Result<Vec<_>>>()?;
        let [height, width] = window.shape.map(|length| Argument::number(length as i32));
        // A fault's place in a launch must fit 32 bits, and so must the launch's threads.
        let at_once = (MOST_PIXELS / wanted.len().next_multiple_of(THREADS)).max(1);
        for before in (0..window.frames.len()).step_by(at_once) {
            let frames = at_once.min(window.frames.len() - before);
            let fixed = arguments![
                out,
                &self.faults,
                width,
                height,
                index(wanted.start)?,
                index(wanted.len())?,
                index(held.start)?,
                index(held.len())?,
                window.frames.start as i64,
                before as u64,
                index(frames)?,
                singles,
                -1i64
            ];
            let groups = frames * wanted.len().div_ceil(THREADS * self.turns);
            gpu.launch(&self.kernel, groups, THREADS, &[&fixed[..], &varying].concat())?;
            if let Some((place, site)) = self.take_fault(gpu)? {
                let fault = Fault { pixel: wanted.start + place % wanted.len(), site };
                return Ok(Some((window.frames.start + before + place / wanted.len(), fault)));
            }
        }
        Ok(None)
    }

    /// The earliest place that failed, and its site. A line that cannot fail is not waited for.
    fn take_fault(&self, gpu: &Gpu) -> Result<Option<(usize, usize)>> {
        if self.sites == 0 {
            return Ok(None);
        }
        let mut places = vec![NO_FAULT; 1 + self.sites];
        gpu.stream.download(&self.faults, bytemuck::cast_slice_mut(&mut places))?;
        if places[0] == NO_FAULT {
            return Ok(None);
        }
        gpu.stream.upload(bytemuck::cast_slice(&vec![NO_FAULT; places.len()]), &self.faults)?;
        Ok(places[1..].iter().enumerate().map(|(site, &place)| (place as usize, site)).min())
    }
}
