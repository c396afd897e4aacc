//! Finds the wait cycles of a loop, and who is only stuck behind one. Nothing here recurses.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::{LoopSummary, Wait};
use crate::event::{On, ResourceId, StepNumber, TaskId, TaskState};

/// The standing waits of a loop that nothing in it can end.
#[derive(Default)]
pub(crate) struct Knots {
    /// The earliest to close comes first.
    pub cycles: Vec<Cycle>,
    /// One wait of each task that leads into a cycle, the nearest first.
    pub behind: Vec<Wait>,
    /// The step from which each task in a cycle has been in it.
    members: FxHashMap<TaskId, StepNumber>,
}

pub(crate) struct Cycle {
    /// Each waits for the task of the next, and the last for that of the first. Through a pool,
    /// each waits for any of several.
    pub links: Vec<Wait>,
    pub closed_at: StepNumber,
}

#[derive(Clone, Copy)]
enum Node {
    Task(TaskId),
    /// It waits for any of its holders.
    Resource(ResourceId),
}

#[derive(Clone, Copy)]
struct Edge {
    /// Absent from a resource to its holder.
    wait: Option<Wait>,
    /// The step from which it has stood with no timer beside it.
    since: StepNumber,
}

type Graph = DiGraph<Node, Edge>;

impl Knots {
    /// `at_rest`: nothing more will run, so no task can be counted on to free another.
    pub fn find(state: &LoopSummary, at_rest: bool) -> Self {
        let (mut graph, open_ended) = graph(state);
        if !at_rest {
            let free = free_nodes(state, &graph, open_ended);
            graph = graph
                .filter_map(|at, node| (!free[at.index()]).then_some(*node), |_, edge| Some(*edge));
        }
        let mut knots = Self::default();
        let mut in_cycle = Vec::new();
        for component in kosaraju_scc(&graph) {
            if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
                let is_pool = |at: &NodeIndex| {
                    matches!(graph[*at], Node::Resource(_)) && graph.edges(*at).count() > 1
                };
                // Any holder of a pool could free it, so the cycle has them all and closes with the last.
                let edges = if component.iter().any(is_pool) {
                    inner_edges(&graph, &component)
                } else {
                    earliest_cycle(&graph, &component)
                };
                in_cycle.extend(
                    edges.iter().filter_map(|edge| graph.edge_endpoints(*edge)).map(|ends| ends.0),
                );
                knots.add_cycle(edges.into_iter().map(|edge| graph[edge]));
            }
        }
        knots.cycles.sort_by_key(|cycle| (cycle.closed_at, cycle.links[0].task));
        knots.behind = behind(&graph, in_cycle);
        knots
    }

    /// Whether the task is in a cycle that has closed by `step`.
    pub fn has_member(&self, task: TaskId, step: StepNumber) -> bool {
        self.closed_at(task).is_some_and(|closed_at| closed_at <= step)
    }

    /// The step that closed the task's cycle.
    pub fn closed_at(&self, task: TaskId) -> Option<StepNumber> {
        self.members.get(&task).copied()
    }

    pub fn closed_in(&self, step: StepNumber) -> Option<&Cycle> {
        let index = self.cycles.binary_search_by_key(&step, |cycle| cycle.closed_at);
        index.ok().map(|index| &self.cycles[index])
    }

    fn add_cycle(&mut self, edges: impl Iterator<Item = Edge> + Clone) {
        let closed_at = edges.clone().map(|edge| edge.since).max().unwrap_or(0);
        let mut links: Vec<Wait> = edges.filter_map(|edge| edge.wait).collect();
        let mut seen = FxHashSet::default();
        links.retain(|link| seen.insert(link.task));
        let lowest = (0..links.len()).min_by_key(|link| links[*link].task).unwrap_or(0);
        links.rotate_left(lowest);
        self.members.extend(links.iter().map(|link| (link.task, closed_at)));
        self.cycles.push(Cycle { links, closed_at });
    }
}

/// Who waits for whom, and the tasks that also wait for something that no task controls.
fn graph(state: &LoopSummary) -> (Graph, Vec<NodeIndex>) {
    let mut graph = Graph::new();
    // Index plus one, so that the pages of tasks that do not wait are never touched.
    let mut indices = vec![0_u32; state.tasks.len() + state.resources.len()];
    let mut index = |graph: &mut Graph, node| {
        let slot = match node {
            Node::Task(task) => &mut indices[task.index()],
            Node::Resource(resource) => &mut indices[state.tasks.len() + resource.0 as usize],
        };
        let is_new = *slot == 0;
        if is_new {
            *slot = graph.add_node(node).index() as u32 + 1;
        }
        (NodeIndex::new(*slot as usize - 1), is_new)
    };
    let mut open_ended = Vec::new();
    for wait in state.waits().filter(|wait| !wait.on.is_timer()) {
        let task = &state.tasks[wait.task.index()];
        if task.state() != TaskState::Waiting {
            continue;
        }
        let (from, _) = index(&mut graph, Node::Task(wait.task));
        let to = match wait.on {
            On::Task(number) if state.task(number).is_some() => {
                // A waker that the task left elsewhere could end a join too.
                open_ended.extend(task.status.foreign.then_some(from));
                index(&mut graph, Node::Task(TaskId(number as u32))).0
            }
            On::Resource(resource) if !state.resource(resource).holds.is_empty() => {
                let (to, is_new) = index(&mut graph, Node::Resource(resource));
                if is_new {
                    for hold in state.resource(resource).holds.iter() {
                        let (holder, _) = index(&mut graph, Node::Task(hold.task));
                        graph.add_edge(to, holder, Edge { wait: None, since: hold.since });
                    }
                }
                to
            }
            _ => {
                open_ended.push(from);
                continue;
            }
        };
        graph.add_edge(
            from,
            to,
            Edge { wait: Some(*wait), since: wait.since.max(task.untimed_since) },
        );
    }
    (graph, open_ended)
}

/// Whether each node may yet go on.
fn free_nodes(state: &LoopSummary, graph: &Graph, mut found: Vec<NodeIndex>) -> Vec<bool> {
    found.extend(graph.node_indices().filter(|at| {
        let Node::Task(task) = graph[*at] else { return false };
        let task = &state.tasks[task.index()];
        task.outcome.is_none() && (task.state() != TaskState::Waiting || task.status.timers > 0)
    }));
    // A timeout cancels its task, and with it the tasks that this one awaits.
    let timed: FxHashSet<_> = state
        .waits()
        .filter(|wait| matches!(wait.on, On::Timeout(_)))
        .map(|wait| wait.task)
        .collect();
    let is_task = |at: &NodeIndex| matches!(graph[*at], Node::Task(_));
    let mut doomed: Vec<_> = graph
        .node_indices()
        .filter(|at| matches!(graph[*at], Node::Task(task) if timed.contains(&task)))
        .collect();
    let mut seen = FxHashSet::default();
    while let Some(at) = doomed.pop() {
        found.push(at);
        doomed.extend(graph.neighbors(at).filter(is_task).filter(|next| seen.insert(*next)));
    }
    let needs = |at| match graph[at] {
        Node::Task(task) if state.tasks[task.index()].needs_all => graph.edges(at).count(),
        _ => 1,
    };
    let mut needed: Vec<_> = graph.node_indices().map(needs).collect();
    let mut free = vec![false; graph.node_count()];
    while let Some(at) = found.pop() {
        if !std::mem::replace(&mut free[at.index()], true) {
            for waiter in graph.neighbors_directed(at, Incoming) {
                needed[waiter.index()] = needed[waiter.index()].saturating_sub(1);
                found.extend((needed[waiter.index()] == 0).then_some(waiter));
            }
        }
    }
    free
}

/// The edges between the nodes of a component, oldest first.
fn inner_edges(graph: &Graph, component: &[NodeIndex]) -> Vec<EdgeIndex> {
    let members: FxHashSet<_> = component.iter().collect();
    let edges = component
        .iter()
        .flat_map(|at| graph.edges(*at))
        .filter(|edge| members.contains(&edge.target()));
    let mut edges: Vec<_> = edges.map(|edge| edge.id()).collect();
    edges.sort_by_key(|edge| (graph[*edge].since, *edge));
    edges
}

/// The edges, in order, of the cycle that closed first in a strongly connected component.
fn earliest_cycle(graph: &Graph, component: &[NodeIndex]) -> Vec<EdgeIndex> {
    let local: FxHashMap<NodeIndex, u32> = component.iter().copied().zip(0..).collect();
    let ends =
        |edge| graph.edge_endpoints(edge).map(|(tail, head)| (local[&tail], local[&head], edge));
    let edges: Vec<_> = inner_edges(graph, component).into_iter().filter_map(ends).collect();
    let first = |count: usize| DiGraph::<(), EdgeIndex>::from_edges(&edges[..count]);

    // The shortest prefix with a cycle ends in the edge that closed it. A plain ring needs them all.
    let (mut low, mut high) =
        (if edges.len() == component.len() { edges.len() } else { 1 }, edges.len());
    while low < high {
        let middle = low.midpoint(high);
        if toposort(&first(middle), None).is_err() { high = middle } else { low = middle + 1 }
    }
    let (part, (tail, head, closing)) = (first(high), edges[high - 1]);
    let (tail, head) = (NodeIndex::from(tail), NodeIndex::from(head));

    // Searching backwards from its tail leaves each node with its first edge towards that tail.
    let mut onward = vec![None; part.node_count()];
    let mut queue = VecDeque::from([tail]);
    while let Some(at) = queue.pop_front() {
        for edge in part.edges_directed(at, Incoming) {
            if edge.source() != tail && onward[edge.source().index()].is_none() {
                onward[edge.source().index()] = Some((*edge.weight(), at));
                queue.push_back(edge.source());
            }
        }
    }
    std::iter::successors(Some((closing, head)), |(_, at)| onward[at.index()])
        .map(|(edge, _)| edge)
        .collect()
}

fn behind(graph: &Graph, mut in_cycle: Vec<NodeIndex>) -> Vec<Wait> {
    let mut seen = vec![false; graph.node_count()];
    // A pool is listed once for each of its holders.
    in_cycle.retain(|at| !std::mem::replace(&mut seen[at.index()], true));
    let (mut behind, mut layer) = (Vec::new(), in_cycle);
    while !layer.is_empty() {
        let start = behind.len();
        for at in std::mem::take(&mut layer) {
            for edge in graph.edges_directed(at, Incoming) {
                if !std::mem::replace(&mut seen[edge.source().index()], true) {
                    behind.extend(edge.weight().wait);
                    layer.push(edge.source());
                }
            }
        }
        behind[start..].sort_by_key(|wait| wait.task);
    }
    behind
}
