//! A run on the CPU, where there is no GPU.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};
use tintype_runtime::{Array, Call, Diagnostic, Error, Outcome, Prints};

use super::Question;
use super::subject::Subject;

#[derive(Serialize, Deserialize)]
pub struct Evaluate {
    pub subject: Subject,
    /// By name. The others have defaults.
    pub inputs: Vec<(String, Arc<Array>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    pub outputs: Vec<Array>,
    pub prints: Prints,
    pub warnings: Vec<Diagnostic>,
}

impl Question for Evaluate {
    type Answer = Evaluation;

    fn answer(self) -> Result<Evaluation, Error> {
        let binding = self.subject.bind()?;
        let (pipeline, values) = (binding.pipeline(), &binding.arguments().params);
        let call = self.inputs.iter().fold(Call::new(), |call, (name, array)| call.input(name, array));
        let params = pipeline.params().iter().zip(values).filter(|&(param, &value)| value != param.default);
        let call = params.fold(call, |call, (param, &value)| call.param(&param.name, value.into()));
        let running = pin!(pipeline.run_on_reference(&call, self.subject.limits));
        let Poll::Ready(outcome) = running.poll(&mut Context::from_waker(Waker::noop())) else {
            unreachable!("a run on arrays waits for no device")
        };
        outcome.map(|Outcome { outputs, prints, warnings, .. }| Evaluation { outputs, prints, warnings })
    }
}
