//! Random blocks with a `var`, a `for` and perhaps a local array.

use tintype_ir::Type;

use super::case::Node;
use super::expression::Expressions;

impl Expressions<'_> {
    pub fn block(&mut self, ty: Type, depth: usize) -> Node {
        let (long, is_array) = (self.random.percent(10), self.random.percent(35));
        let each = self.new_loop(long);
        let (name, state, length) = (each.name, format!("s{}", self.loop_count), self.random.between(1, 20));
        let mut parts = Vec::new();
        self.loops.extend(is_array.then(|| name.clone()));
        parts.push(self.value(ty, depth));
        self.loops.truncate(self.loops.len() - usize::from(is_array));
        let first = if is_array { format!("[$ for {name} in 0..{length}]") } else { "$".into() };
        let range = if self.random.percent(25) {
            parts.push(self.small_index());
            self.random.pick(&["-1..$", "rev($..3)"]).into()
        } else {
            each.range
        };

        self.loops.push(name.clone());
        let place = |this: &mut Self| match is_array {
            true => format!("{state}[{name} {}]", this.random.pick(&["", "+ 1", "* 3 % 7", "- 2"])),
            false => state.clone(),
        };
        let mut body = String::new();
        for _ in 0..self.random.between(1, 3) {
            let (target, value) = (place(self), self.combiner(ty).replacen('$', &place(self), 1));
            let shape =
                self.random.pick(&["A; ", "A; ", "if $ { A }; ", "if $ { A; break }; ", "if $ { break } else { A }; "]);
            parts.extend(shape.contains('$').then(|| self.comparison(0)));
            parts.push(self.value(ty, depth));
            body += &shape.replace('A', &format!("{target} = {value}"));
        }
        self.loops.pop();
        parts.extend(is_array.then(|| self.small_index()));
        let result = if is_array { format!("{state}[$]") } else { state.clone() };
        Node::typed(ty, format!("{{ var {state} = {first}; for {name} in {range} {{ {body}}}; {result} }}"), parts)
    }
}
