package audit

import (
	"fmt"
	"slices"
	"strings"
)

// nodeRange includes both of its ends.
type nodeRange struct{ first, last int64 }

func (r nodeRange) String() string            { return fmt.Sprintf("%d-%d", r.first, r.last) }
func (r nodeRange) overlaps(o nodeRange) bool { return r.first <= o.last && o.first <= r.last }

func (a *shardAudit) nodes() nodeRange { return nodeRange{a.settings.FirstNode, a.settings.LastNode} }

// compareSettings checks what snowkey init recorded on each shard against the shards before it.
func compareSettings(audits []*shardAudit) []Finding {
	installed := slices.DeleteFunc(slices.Clone(audits), func(a *shardAudit) bool { return a.settings == nil })
	var findings []Finding
	if slices.ContainsFunc(installed, func(a *shardAudit) bool { return a.layout() != installed[0].layout() }) {
		var uses []string
		for _, a := range installed {
			uses = append(uses, a.Name+" uses "+a.layout().String())
		}
		findings = append(findings, Finding{
			Check: LayoutMismatch, Severity: Danger, Fix: fixByMerging(audits),
			Problem: "The shards have different layouts, so their IDs can collide whatever their nodes, and do not " +
				"sort together: " + strings.Join(uses, "; ") + ". A database's layout cannot change.",
		})
	}
	var taken []nodeRange
	for _, a := range installed {
		taken = append(taken, a.nodes())
	}
	for i, a := range installed {
		at := slices.IndexFunc(taken[:i], a.nodes().overlaps)
		if at < 0 {
			continue
		}
		finding := Finding{
			Check: OverlappingNodes, Severity: Danger, Shard: a.Name, Fix: fixByMerging(audits),
			Problem: fmt.Sprintf("%s has nodes %s and %s has %s, so both can issue the same ID.",
				a.Name, a.nodes(), installed[at].Name, taken[at]),
		}
		if free, ok := freeRange(taken, a.nodes(), a.layout().MaxNode()); ok {
			finding.Problem += " No shard given here has the range below; check that no fixed node or other shard does."
			finding.Fix = a.fixNodes(free)
			// Its old range stays taken: another shard that moved there could repeat the IDs just issued.
			taken = append(taken, free)
		}
		findings = append(findings, finding)
	}
	return findings
}

// freeRange finds the lowest untaken range of the same size as like or, failing that, the next smaller by
// halves. A range needs two nodes, since the first is the database's own.
func freeRange(taken []nodeRange, like nodeRange, maxNode int64) (nodeRange, bool) {
	starts := []int64{0}
	for _, r := range taken {
		starts = append(starts, r.last+1)
	}
	slices.Sort(starts)
	for size := max(like.last-like.first+1, 2); size >= 2; size /= 2 {
		for _, first := range starts {
			if r := (nodeRange{first, first + size - 1}); r.last <= maxNode && !slices.ContainsFunc(taken, r.overlaps) {
				return r, true
			}
		}
	}
	return nodeRange{}, false
}
