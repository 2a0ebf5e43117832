//! A sequence as one graph, in which steps meet at the buffers that they share.

use tintype_plan::Role;

use super::{CallStep, Step, StepKind};
use crate::graph::{Graph, Node};
use crate::{Buffer, Error, Limits};

#[derive(Default)]
struct GraphBuilder {
    graph: Graph,
    buffers: Vec<(Buffer, Node)>,
}

pub(super) fn graph(steps: &[Step], limits: Limits) -> Result<String, Error> {
    let mut builder = GraphBuilder::default();
    for step in steps {
        match &step.kind {
            StepKind::Call(call) => builder.call(step.name(), call, limits)?,
            StepKind::Host(host) => {
                let [reads, writes] = [&host.reads, &host.writes]
                    .map(|buffers| buffers.iter().map(|buffer| builder.node(buffer)).collect::<Vec<_>>());
                builder.graph.host_step(step.name(), &reads, &writes);
            }
        }
    }
    Ok(builder.graph.finish())
}

impl GraphBuilder {
    fn call(&mut self, name: Option<&str>, step: &CallStep, limits: Limits) -> Result<(), Error> {
        let planned = step.pipeline.plan(&step.call, limits)?;
        let ports = step.call.bind(&step.pipeline)?.ports;
        let nodes: Vec<_> = ports.buffers.iter().map(|buffer| buffer.map(|buffer| self.node(buffer))).collect();
        let shared = |role: &Role| match *role {
            Role::Input { index, .. } => nodes[index],
            Role::Output { index, .. } => nodes[ports.arrays.len() + index],
            Role::Constant(_) | Role::Intermediate | Role::Log => None,
        };
        self.graph.group(name, |graph| graph.plan(planned.ir(), shared));
        Ok(())
    }

    fn node(&mut self, buffer: &Buffer) -> Node {
        if let Some(&(_, node)) = self.buffers.iter().find(|(other, _)| other.is_same_as(buffer)) {
            return node;
        }
        let bytes = buffer.0.layout().bytes();
        let node = self.graph.buffer(buffer.name().as_deref(), Some(buffer.0.shape()), bytes, buffer.dirty());
        self.buffers.push((buffer.clone(), node));
        node
    }
}
