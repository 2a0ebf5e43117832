//! A sequence as one graph, in which steps meet at the buffers that they share.

use tintype_plan::Role;

use super::{CallStep, Step, Work};
use crate::graph::{Graph, Node};
use crate::{Buffer, Error, Limits};

#[derive(Default)]
struct Drawing {
    graph: Graph,
    buffers: Vec<(Buffer, Node)>,
}

pub(super) fn graph(steps: &[Step], limits: Limits) -> Result<String, Error> {
    let mut drawing = Drawing::default();
    for step in steps {
        match &step.work {
            Work::Call(call) => drawing.call(step.name(), call, limits)?,
            Work::Host(host) => {
                let [reads, writes] = [&host.reads, &host.writes]
                    .map(|buffers| buffers.iter().map(|buffer| drawing.node(buffer)).collect::<Vec<_>>());
                drawing.graph.host_step(step.name(), &reads, &writes);
            }
        }
    }
    Ok(drawing.graph.finish())
}

impl Drawing {
    fn call(&mut self, name: Option<&str>, step: &CallStep, limits: Limits) -> Result<(), Error> {
        let (planned, ir) = (step.pipeline.plan(&step.call, limits)?, step.pipeline.ir());
        let bound = step.call.bind(ir)?;
        let nodes: Vec<_> = bound.buffers.iter().map(|buffer| buffer.map(|buffer| self.node(buffer))).collect();
        let shared = |role: &Role| match *role {
            Role::Input { index, .. } => nodes[index],
            Role::Output { index, .. } => nodes[bound.arrays.len() + index],
            Role::Constant(_) | Role::Intermediate | Role::Log => None,
        };
        self.graph.group(name, |graph| graph.plan(planned.ir(), shared));
        Ok(())
    }

    fn node(&mut self, buffer: &Buffer) -> Node {
        if let Some(&(_, node)) = self.buffers.iter().find(|(other, _)| other.is(buffer)) {
            return node;
        }
        let bytes = buffer.layout().bytes();
        let node = self.graph.buffer(buffer.name().as_deref(), Some(buffer.shape()), bytes, buffer.dirty());
        self.buffers.push((buffer.clone(), node));
        node
    }
}
