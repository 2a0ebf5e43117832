//! The table of directives.

use super::{ArgKind, DirectiveSpec, Expansion};

/// Calls the macro `$callback` with a row for each primitive directive.
///
/// [`DirectiveKind`](crate::DirectiveKind), the `DirectiveSpec`s and the methods of the Rust builder are generated
/// from these rows. The parser, the printers and the editor read the specs. A row has:
///
/// - the description, which is shown on hover and as the builder's documentation;
/// - the variant, the builder's method, and its parameters with their `ArgKind`s;
/// - `-> Func` if the directive returns a new Func;
/// - its [`Effect`](crate::Effect), its name in a `.tin` file, and example arguments.
///
/// Rows that share a name are overloads, told apart by their number of arguments.
#[macro_export]
macro_rules! for_each_directive {
    ($callback:ident) => {
        $callback! {
            /// Computes all of the Func first, in a kernel and a buffer of its own.
            ComputeRoot = compute_root(), Placement, "compute_root"("");
            /// Evaluates the Func wherever it is called, and stores nothing.
            ComputeInline = compute_inline(), Placement, "compute_inline"("");
            /// Computes just what each round of loop `x` of `g` needs: in workgroup memory at a block loop, and in
            /// registers at or inside a thread loop.
            ComputeAt = compute_at(host: Host, var: HostLoop), Placement, "compute_at"("g, x");
            /// Runs a root Func in the kernel of `g`, which has the same workgroups, so that they can share producers.
            ComputeWith = compute_with(host: Func), Attribute, "compute_with"("g");
            /// Keeps the Func as far out as it can, so that each round reuses the last one's values.
            StoreRoot = store_root(), Placement, "store_root"("");
            /// Keeps the Func at this loop, outside the one where it is computed, so that its window slides.
            StoreAt = store_at(host: Host, var: HostLoop), Placement, "store_at"("g, x");

            /// Makes two loops of one: `x` becomes `xo * 16 + xi`. Any factor suits any size.
            Split = split(whole: Loop, outer: NewLoop, inner: NewLoop, factor: Number), Loops, "split"("x, xo, xi, 16");
            /// Makes one loop of two.
            Fuse = fuse(inner: Loop, outer: Loop, fused: NewLoop), Loops, "fuse"("inner, outer, fused");
            /// Puts these loops in this order, innermost first.
            Reorder = reorder(vars: Loops), Loops, "reorder"("inner, outer");
            /// Makes straight code of a loop, or of so many of its steps, which then share loads and sums.
            Unroll = unroll(var: Loop), Loops, "unroll"("x");
            /// Splits so many steps off a loop, as `x.lane`, and unrolls them.
            UnrollBy = unroll_by(var: Loop, factor: Number), Loops, "unroll"("x, 4");
            /// Unrolls a loop, or so many of its steps, and joins their loads and stores into wide ones.
            Vectorize = vectorize(var: Loop), Loops, "vectorize"("x");
            /// Splits so many steps off a loop, as `x.lane`, and vectorizes them.
            VectorizeBy = vectorize_by(var: Loop, lanes: Number), Loops, "vectorize"("x, 4");
            /// Runs each step of these loops as a workgroup.
            GpuBlocks = gpu_blocks(vars: Loops), Loops, "gpu_blocks"("xo, yo");
            /// Runs each step of these loops as a thread of the workgroup.
            GpuThreads = gpu_threads(vars: Loops), Loops, "gpu_threads"("xi, yi");
            /// Runs each step of a reduction's `for` loop as a thread, and has the workgroup combine their results.
            GpuReduce = gpu_reduce(var: Loop), Loops, "gpu_reduce"("r");
            /// Adds a block loop of one step around the others, at which Funcs can be computed.
            GpuSingleBlock = gpu_single_block(var: NewLoop), Loops, "gpu_single_block"("block");
            /// Runs the whole stage on one thread.
            GpuSingleThread = gpu_single_thread(), Loops, "gpu_single_thread"("");
            /// Lets the `for` loops of an accumulation run in parallel.
            Atomic = atomic(), Loops, "atomic"("");
            /// Regroups an update's steps into a serial loop `wave`, of rows or diagonals whose steps can run in parallel.
            Wavefront = wavefront(), Loops, "wavefront"("");
            /// Like `atomic`, but each workgroup first accumulates in so many copies of its bins, in workgroup memory.
            GpuPrivatize = gpu_privatize(copies: Number), Loops, "gpu_privatize"("1");
            /// Like `atomic`, but each workgroup keeps the first bins that it meets in so many slots of workgroup memory.
            GpuCacheBins = gpu_cache_bins(slots: Number), Loops, "gpu_cache_bins"("1024");

            /// For a Func computed inside a thread loop: all the threads compute its tile together, in workgroup
            /// memory.
            GpuShare = gpu_share(), Attribute, "gpu_share"("");
            /// For a Func computed at a serial loop: each round starts the loads of the next one's tile.
            GpuPrefetch = gpu_prefetch(), Attribute, "gpu_prefetch"("");
            /// Has so many subgroups compute the tile of the two innermost loops, with its `f16` products on tensor
            /// cores. A round takes `depth` terms, and the operands of so many rounds are in workgroup memory at once.
            GpuTensorCores = gpu_tensor_cores(subgroups: Number, depth: Number, rounds: Number), Attribute, "gpu_tensor_cores"("4, 32, 3");
            /// For a Func with scans, computed at its reader's thread loop: each thread keeps just the points that it
            /// reads, and the threads scan together.
            GpuScan = gpu_scan(), Attribute, "gpu_scan"("");

            /// Returns a Func of partial results, one for each step of `r`, which the update then merges.
            Rfactor = rfactor(kept: Loop, var: NewLoop) -> Func, Rewrite, "rfactor"("r, v");
            /// Adds a loop to an accumulation, each step of which takes only the terms for so many values of `b`.
            SplitBins = split_bins(var: Loop, slice: NewLoop, size: Number), Rewrite, "split_bins"("b, slice, 64");
            /// Turns an update that overwrites into a gather. It returns the Func of the step that wins each place.
            Gather = gather() -> Func, Rewrite, "gather"("");
            /// For an update that keeps the least or the greatest key: returns the Func of each place's best key.
            BestKey = best_key() -> Func, Rewrite, "best_key"("");
            /// For one in which a NaN replaces any key: returns the Func of each place's last step that has one.
            LastNan = last_nan() -> Func, Rewrite, "last_nan"("");
            /// Runs a scan in parallel, in blocks of so many steps. It returns the Func of the blocks' totals.
            Scan = scan(steps: Number) -> Func, Rewrite, "scan"("16");
            /// Returns a Func with the stages before this update, which becomes the first and starts from their values.
            SplitOff = split_off() -> Func, Rewrite, "split_off"("");
            /// Makes two updates of a summed-area table's one: a scan along its rows, and then one along its columns.
            SeparateScans = separate_scans(), Rewrite, "separate_scans"("");
            /// Has this update evaluate the first definition itself, instead of loading it.
            InlineDefinition = inline_definition(), Rewrite, "inline_definition"("");
            /// Returns one Func that takes the steps of this reduction and of `g` together, and has both results.
            Join = join(other: Func) -> Func, Rewrite, "join"("g");
            /// Returns the copy of the Func that is the n-th output.
            Output = output_copy(number: OutputIndex) -> Func, Rewrite, "output"("0");
            /// Returns a copy that `g`, or every reader, calls instead. Schedule the copy to stage data.
            In = in_(reader: Func) -> Func, Rewrite, "in"("g");
            /// Returns a copy that every reader calls instead.
            InAll = in_all() -> Func, Rewrite, "in"("");
            /// Returns a tuple of the Func and `g`, which later readers of either call instead, to compute both at once.
            PairWith = pair_with(other: Func) -> Func, Rewrite, "pair_with"("g");
            /// Returns the Func's n-th `sum`, `argmin` or the like, as a Func with one update.
            Reduction = reduction(number: ReductionIndex) -> Func, Rewrite, "reduction"("0");
            /// Returns the stage's n-th costly expression that reads no data, such as `cos(i * k)`, as a Func.
            Hoist = hoist(number: Number) -> Func, Rewrite, "hoist"("0");
            /// For the Func that an iteration's step gives: takes so many rounds at a time, so that they can be fused.
            /// It returns the last one's copy of the Func.
            UnrollRounds = unroll_rounds(rounds: Number) -> Func, Rewrite, "unroll_rounds"("4");
            /// Returns the copy that `unroll_rounds` has made of a Func for the n-th of its rounds.
            InRound = in_round(number: Number) -> Func, Rewrite, "in_round"("0");

            /// Fixes a variable's least value and extent, so that its loop can be unrolled.
            Bound = bound(var: Loop, min: Number, extent: Number), Storage, "bound"("c, 0, 3");
            /// The order of the dimensions in memory, innermost first.
            ReorderStorage = reorder_storage(vars: Loops), Storage, "reorder_storage"("c, x, y");
        }
    };
}

const TILE_EXAMPLES: &[&str] = &["x, y, xo, yo, xi, yi, 16, 16", "x, y, xi, yi, 16, 16"];

/// The shorthands, which the front end expands into the primitives above.
impl DirectiveSpec {
    pub const TILE: Self = Self {
        name: "tile",
        description: "Splits each loop, and puts the inner loops inside all the outer ones.",
        parameters: &[ArgKind::Loop, ArgKind::Loop],
        examples: TILE_EXAMPLES,
        expansion: Expansion::Tile { on_gpu: false, arities: &[6, 8, 9, 12] },
    };

    pub const GPU_TILE: Self = Self {
        name: "gpu_tile",
        description: "Tiles 1 to 3 loops, with a workgroup for each tile and a thread for each point in it.",
        parameters: &[ArgKind::Loop, ArgKind::Loop],
        examples: TILE_EXAMPLES,
        expansion: Expansion::Tile { on_gpu: true, arities: &[3, 4, 6, 8, 9, 12] },
    };

    const UPDATE: Self = Self {
        name: "update",
        description: "The directives after it apply to this update. The first is `update(0)`.",
        parameters: &[ArgKind::Number],
        examples: &["0"],
        expansion: Expansion::Update,
    };

    pub(super) const SHORTHANDS: &[Self] = &[Self::TILE, Self::GPU_TILE, Self::UPDATE];
}
