//! The kernel generator.

use tintype_runtime::{Call, Limits, Pipeline, Planned, Target};

const TARGETS: [Target; 4] = [Target::Wgsl, Target::Spirv, Target::Msl, Target::Hlsl];

fn planned() -> Planned {
    let source = r#"input img: f32[100, 30]
                    param gain: f32 = 2
                    rows(y) = sum(img(x, y) for x in 0..100)
                    main(x, y) = img(x, y) * gain / rows(y)
                    label rows "größe */ <"
                    output main[100, 30]
                    schedule { rows.compute_root() }"#;
    Pipeline::parse(source).unwrap().plan(&Call::new(), Limits::WEBGPU).unwrap()
}

#[test]
fn each_kernel_has_its_own_source_of_the_size_promised() {
    let planned = planned();
    for target in TARGETS {
        let kernels = planned.kernel_sources(target).unwrap();
        assert_eq!(kernels.iter().map(|kernel| kernel.name()).collect::<Vec<_>>(), ["größe */ <", "main"]);
        for kernel in &kernels {
            let source = kernel.source().unwrap();
            assert_eq!(source.len(), kernel.size());
            let text = String::from_utf8_lossy(&source);
            for other in &kernels {
                assert_eq!(text.contains(other.entry_point()), other.name() == kernel.name(), "{target:?}: {text}");
            }
        }
    }
}

#[test]
fn the_wgsl_is_what_a_device_is_given() {
    let planned = planned();
    for (index, kernel) in planned.kernel_sources(Target::Wgsl).unwrap().iter().enumerate() {
        let shader = tintype_codegen::module(planned.ir(), index).unwrap();
        assert_eq!(kernel.source().unwrap(), shader.wgsl().unwrap().into_bytes());
        assert_eq!(kernel.entry_point(), shader.entry_point);
    }
}

#[test]
fn a_sink_gets_the_whole_kernel_or_nothing() {
    let planned = planned();
    for target in TARGETS {
        let kernel = planned.kernel_sources(target).unwrap().remove(1);
        let size = kernel.size();
        let mut sink = vec![7; size + 2];
        for room in [0, 1, size - 1] {
            let error = kernel.write_into(&mut sink[..room]).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("the source of `main` takes {size} bytes, and the sink holds {room}")
            );
            assert!(sink.iter().all(|&byte| byte == 7));
        }
        for room in [size, size + 2] {
            sink.fill(7);
            assert_eq!(kernel.write_into(&mut sink[..room]).unwrap(), size);
            assert_eq!(sink, [kernel.source().unwrap(), vec![7, 7]].concat());
        }
    }
}
