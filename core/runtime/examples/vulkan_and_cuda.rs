//! A CUDA kernel of your own and a Tintype pipeline on Vulkan take 1,000 turns on one buffer, which is never copied.
//! Then they do the same through the host, for comparison.
//!
//! ```sh
//! cargo run --release --example vulkan_and_cuda -- [ELEMENTS]
//! ```

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("Vulkan and CUDA share memory only on Linux.");
}

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    linux::compare().map_or_else(
        |error| {
            eprintln!("error: {error}");
            std::process::ExitCode::FAILURE
        },
        |()| std::process::ExitCode::SUCCESS,
    )
}

#[cfg(target_os = "linux")]
mod linux {
    use std::sync::Arc;
    use std::time::Instant;

    use tintype_runtime::cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
    use tintype_runtime::cudarc::nvrtc::compile_ptx;
    use tintype_runtime::{
        Array, Backend, Buffer, Call, Context, Device, DeviceOptions, Dirty, LimitsChoice, Pipeline, Runner, Type, Wait,
    };

    type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

    const KERNEL: &str = r#"
        extern "C" __global__ void triple(unsigned* values, unsigned count, unsigned step) {
            const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
            if (x < count) values[x] = values[x] * 3 + step;
        }"#;
    const PIPELINE: &str = "
        input v: u32[N]
        f(x) = v(N - 1 - x) * 5 + 1
        output f[N]";

    struct Steps {
        vulkan: Device,
        cuda: Device,
        stream: Arc<CudaStream>,
        kernel: CudaFunction,
        pipeline: Pipeline,
        runner: Runner,
        spare: Buffer,
    }

    impl Steps {
        fn new(count: usize) -> Result<Self> {
            let vulkan = Device::open(DeviceOptions { backend: Backend::Vulkan, ..Default::default() }).wait()?;
            let cuda = vulkan.open_cuda_twin(LimitsChoice::Device)?;
            let stream = cuda.cuda().expect("the twin is a CUDA device").clone();
            let kernel = stream.context().load_module(compile_ptx(KERNEL)?)?.load_function("triple")?;
            let (pipeline, runner) = (Pipeline::parse(PIPELINE)?, Runner::new(&vulkan));
            Ok(Self { vulkan, cuda, stream, kernel, pipeline, runner, spare: Buffer::new(Type::U32, &[count]) })
        }

        /// Your own work: claim the buffer, launch on the device's stream, and say that you wrote.
        #[allow(unsafe_code)]
        fn on_cuda(&self, buffer: &Buffer, step: u32) -> Result {
            buffer.copy_to_device(&self.cuda, Context::none()).wait()?;
            let (pointer, count) = (buffer.cuda_pointer().expect("it is on CUDA"), buffer.extents()[0] as u32);
            let mut launch = self.stream.launch_builder(&self.kernel);
            // SAFETY: the arguments are the kernel's, and it stays within `count`.
            unsafe { launch.arg(&pointer).arg(&count).arg(&step).launch(LaunchConfig::for_num_elems(count)) }?;
            buffer.set_dirty(Dirty::DEVICE);
            Ok(())
        }

        /// A run claims its buffers by itself. It can't work in place, so this goes there and back.
        fn on_vulkan(&mut self, buffer: &Buffer) -> Result {
            for (from, to) in [(buffer, &self.spare), (&self.spare, buffer)] {
                self.runner.run(&self.pipeline, &Call::new().input_buffer("v", from).output_buffer("f", to)).wait()?;
            }
            Ok(())
        }

        /// Takes so many steps, starting on CUDA, and gives the microseconds for each. `pass` goes between any two.
        fn time(&mut self, steps: u32, [a, b]: [&Buffer; 2], pass: impl Fn(&Buffer, &Buffer) -> Result) -> Result<f64> {
            let start = Instant::now();
            for step in (0..steps).step_by(2) {
                self.on_cuda(a, step)?;
                pass(a, b)?;
                self.on_vulkan(b)?;
                pass(b, a)?;
            }
            self.stream.synchronize()?;
            let (device, _) = self.vulkan.wgpu().expect("it is a Vulkan device");
            device.poll(tintype_runtime::wgpu::PollType::wait_indefinitely())?;
            Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(steps))
        }

        fn transfers(&self) -> u64 {
            [&self.vulkan, &self.cuda].map(Device::activity).iter().map(|it| it.uploads + it.downloads).sum()
        }
    }

    pub fn compare() -> Result {
        let count = std::env::args().nth(1).map_or(Ok(1 << 20), |count| count.parse())?;
        let mut steps = Steps::new(count)?;
        println!("{}, with {} bytes", steps.vulkan.info().name, count * 4);

        let shared = Buffer::shared(&steps.vulkan, &steps.cuda, Type::U32, &[count]).wait()?;
        steps.time(2, [&shared; 2], |_, _| Ok(()))?;
        shared.write(after(0, count))?;
        shared.copy_to_device(&steps.cuda, Context::none()).wait()?;
        let before = steps.transfers();
        let time = steps.time(1000, [&shared; 2], |_, _| Ok(()))?;
        println!("shared:           {time:8.1} µs a step, over 1000 steps with {} copies", steps.transfers() - before);
        check(&shared, 1000)?;

        let (a, b) = (Buffer::new(Type::U32, &[count]), Buffer::new(Type::U32, &[count]));
        let copy = |from: &Buffer, to: &Buffer| Ok(to.write(Array::clone(&*from.read().wait()?))?);
        steps.time(2, [&a, &b], copy)?;
        a.write(after(0, count))?;
        println!("through the host: {:8.1} µs a step, over 20 steps", steps.time(20, [&a, &b], copy)?);
        check(&a, 20)?;

        steps.time(2, [&a, &b], |_, _| Ok(()))?;
        println!("the work alone:   {:8.1} µs a step, on two buffers", steps.time(1000, [&a, &b], |_, _| Ok(()))?);
        Ok(())
    }

    /// What the values 0, 1, 2 and so on become. Each step is `v * scale + offset`, and so are all of them together.
    fn after(steps: u32, count: usize) -> Array {
        let (mut scale, mut offset) = (1_u32, 0_u32);
        for (times, plus) in (0..steps).step_by(2).flat_map(|step| [(3, step), (5, 1), (5, 1)]) {
            (scale, offset) = (scale.wrapping_mul(times), offset.wrapping_mul(times).wrapping_add(plus));
        }
        let values: Vec<u32> = (0..count as u32).map(|x| x.wrapping_mul(scale).wrapping_add(offset)).collect();
        Array::from(values)
    }

    fn check(buffer: &Buffer, steps: u32) -> Result {
        let is_right = *buffer.read().wait()? == after(steps, buffer.extents()[0]);
        if is_right { Ok(()) } else { Err(format!("the result of {steps} steps is wrong").into()) }
    }
}
