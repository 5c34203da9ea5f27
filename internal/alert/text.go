package alert

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"dxp/internal/supervise"
)

// words are one text in English and in Chinese.
type words struct{ en, zh string }

func (w words) in(language Language) string {
	if language == Chinese {
		return w.zh
	}
	return w.en
}

// wording is the text of a kind. In a summary, {first} and {rest} are the subject on either side of
// its first slash, and {s} is the ending of an English plural.
type wording struct{ title, summary, advice words }

var goesOn = words{"It goes on by itself once this is mended, and nothing is lost.", "问题排除后会自动继续，数据不会丢失。"}

var wordings = map[Kind]wording{
	Missing: {words{"Missing data", "数据缺报"},
		words{"{rest} has sent nothing for {first} in {count} slot{s}, from {time} on", "{rest} 自 {time} 起缺报 {first}，共 {count} 个时次"},
		words{"See the arrival board, and ask the station.", "请查看到报看板，并联系该站点。"}},
	Late: {words{"Late data", "数据迟报"},
		words{"{rest} was late for {first} in the slot of {time}", "{rest} 的 {first} 在 {time} 时次迟报"},
		words{"The data has arrived. 'dxp trace' shows where it waited.", "数据已到达。可用 'dxp trace' 查看延误环节。"}},
	Overdue: {words{"Overdue requests", "请求超时未答复"},
		words{"{count} request{s} of type {subject} had no reply by the deadline", "{count} 个 {subject} 类型的请求超过期限仍未答复"},
		words{"Check the apps that receive the type; 'dxp status' names them.", "请检查接收该类型的应用，可用 'dxp status' 查看。"}},
	Backlog: {words{"Backlog", "队列积压"},
		words{"Queue {subject} holds {count} message{s}{oldest}", "队列 {subject} 积压 {count} 条消息{oldest}"},
		words{"Check that its consumers run and keep up, and that it is not paused.", "请检查其消费者是否在运行、处理是否及时，以及队列是否被暂停。"}},
	LinkBacklog: {words{"Backlog on a link", "链路积压"},
		words{"The link of {first} has {count} message{s} to carry {way}{oldest}", "{first} 的{way}链路积压 {count} 条消息{oldest}"},
		words{"See 'dxp routes', and check the link's bandwidth and hours.", "请用 'dxp routes' 查看，并检查链路的带宽和传输时段。"}},
	DeadLetters: {words{"Dead letters", "死信"},
		words{"Queue {subject} has {count} dead letter{s}", "队列 {subject} 有 {count} 条死信"},
		words{"'dxp dead list' gives the reasons. Then retry or drop them.", "可用 'dxp dead list' 查看原因，然后重试或丢弃。"}},
	Rejects: {words{"Rejected rows", "记录被拒"},
		words{"Load {subject} has rejected {count} row{s}, the last at {time}", "入库任务 {subject} 拒绝了 {count} 行，最近一次在 {time}"},
		words{"'dxp rejects' gives the reasons. Mend the format, and run 'dxp reload'.", "可用 'dxp rejects' 查看原因，修正格式后运行 'dxp reload'。"}},
	GatewayOffline: {words{"Gateway offline", "网关离线"},
		words{"Gateway {subject} is offline, and {heard}{text}", "网关 {subject} 离线，{heard}{text}"},
		words{"Check its machine and its line. Messages wait on both sides meanwhile.", "请检查其主机和线路。期间消息在两端等待，不会丢失。"}},
	AgentOffline: {words{"Agent offline", "代理离线"},
		words{"The agent of {first} on {rest} is offline, and {heard}", "{first} 在 {rest} 上的代理离线，{heard}"},
		words{"Check its machine. If it is gone for good, run 'dxp agents forget'.", "请检查其主机。如已停用，请运行 'dxp agents forget'。"}},
	AgentFailing: {words{"Agent in trouble", "代理异常"},
		words{"The agent of {first} on {rest} is in trouble{text}", "{first} 在 {rest} 上的代理异常{text}"}, goesOn},
	LoadFailing: {words{"Load failing", "入库失败"},
		words{"Load {subject} cannot go on{text}", "入库任务 {subject} 无法继续{text}"}, goesOn},
	TargetFailing: {words{"Transfer failing", "传输失败"},
		words{"The transfer {subject} cannot go on{text}", "传输任务 {subject} 无法继续{text}"},
		words{"It goes on by itself once this is mended.", "问题排除后会自动继续。"}},
	AdapterFailing: {words{"Adapter failing", "适配器故障"},
		words{"Adapter {subject} cannot go on{text}", "适配器 {subject} 无法继续{text}"}, goesOn},
	BridgeFailing: {words{"Bridge failing", "桥接故障"},
		words{"Bridge {subject} cannot go on{text}", "桥接 {subject} 无法继续{text}"}, goesOn},
	BackupFailing: {words{"Backup failing", "备份失败"},
		words{"Backup {subject} has failed{text}", "备份 {subject} 失败{text}"},
		words{"Check its folder. This ends with the next backup that succeeds.", "请检查其目录。下次备份成功后告警自动解除。"}},
	ArchiveFailing: {words{"Archive failing", "归档失败"},
		words{"The archive folder of queue {subject} takes no files{text}", "队列 {subject} 的归档目录无法写入{text}"}, goesOn},
	ChannelFailing: {words{"Alerts not sent", "告警发送失败"},
		words{"Channel {subject} takes no alerts{text}", "通知渠道 {subject} 无法发送告警{text}"},
		words{"Mend it, and try it with 'dxp alerts test'. It is then told what it has missed.", "修复后可用 'dxp alerts test' 测试，未发出的告警会补发。"}},
	DiskLow: {words{"Low disk", "磁盘空间不足"},
		words{"The disk of {subject} has only {size} free", "{subject} 的磁盘仅剩 {size}"},
		words{"Free some space, or see in 'dxp status' what takes it.", "请释放空间，或用 'dxp status' 查看占用情况。"}},
	DiskFull: {words{"Full disk", "磁盘已满"},
		words{"The disk of {subject} is full, so senders are refused", "{subject} 的磁盘已满，正在拒收消息"},
		words{"Free some space, or let consumers drain their queues.", "请释放空间，或让消费者尽快取走消息。"}},
	Certificate: {words{"Certificate near its end", "证书即将到期"},
		words{"The certificate {subject} is valid only until {time}", "证书 {subject} 的有效期至 {time}"},
		words{"Renew or replace it, or revoke it if it is no longer used.", "请续期或更换；如已不再使用，请吊销。"}},
	NoStandby: {words{"No standby", "集群无热备"},
		words{"The cluster of {subject} has no member that could take over", "{subject} 集群没有可接管的成员"},
		words{"See 'dxp cluster status', and bring the other members back.", "请用 'dxp cluster status' 查看，并恢复其他成员。"}},
	MemberAway: {words{"Cluster member away", "集群成员异常"},
		words{"Member {subject} is away or behind{text}", "集群成员 {subject} 离线或落后{text}"},
		words{"Bring it back: the cluster stops if it loses another.", "请尽快恢复：再失去一个成员，集群将停止服务。"}},
}

var (
	wordOn        = words{"On %s: %s", "%s：%s"}
	wordColon     = words{": ", "："}
	wordSemicolon = words{"; ", "；"}
	wordOldest    = words{", of which the oldest has waited %s", "，最早一条已等待 %s"}
	wordHeard     = words{"was last heard at %s", "最后一次联系在 %s"}
	wordNever     = words{"has never connected", "从未连接过"}
	wordWays      = map[string]words{"up": {"up", "上行"}, "down": {"down", "下行"}}

	wordCounted    = words{"%s (%s)", "%s（%s）"}
	wordNamed      = words{"%s: %s", "%s：%s"}
	wordResolved   = words{"Resolved: ", "已恢复："}
	wordWas        = words{"#%d %s (over after %s)", "#%d %s（持续 %s，已恢复）"}
	wordMore       = words{"… and %s more, which 'dxp alerts --all' lists", "……另有 %s 条，可用 'dxp alerts --all' 查看"}
	wordHides      = words{" (other alerts that follow from it: %s)", "（由此引起的其他告警：%s 条）"}
	wordSeverities = map[Severity]words{Warning: {"Warning: ", "警告："}, Critical: {"Critical: ", "严重："}}
	wordTest       = words{"Test", "测试"}
	wordTestBody   = words{"Alerts will reach you this way. Nothing is wrong.", "告警将通过此渠道发送。这只是一条测试消息。"}
)

// describe fills in all names at once, so that none is taken for a placeholder.
func (e *entry) describe(language Language) (summary, advice string) {
	f, w := e.Facts, wordings[e.Kind]
	first, rest, _ := strings.Cut(e.Subject, "/")
	moment := f.Time.UTC().Format("2006-01-02 15:04:05 UTC")
	plural, oldest, text, heard := "s", "", "", wordNever.in(language)
	if f.Count == 1 {
		plural = ""
	}
	if f.Age > 0 {
		oldest = fmt.Sprintf(wordOldest.in(language), span(f.Age, language))
	}
	if f.Text != "" {
		text = wordColon.in(language) + f.Text
	}
	if !f.Time.IsZero() {
		heard = fmt.Sprintf(wordHeard.in(language), moment)
	}
	summary = strings.NewReplacer(
		"{subject}", e.Subject, "{first}", first, "{rest}", rest, "{way}", wordWays[rest].in(language), "{count}", number(f.Count), "{s}", plural,
		"{size}", number(f.Count>>20)+" MiB", "{time}", moment, "{oldest}", oldest, "{text}", text, "{heard}", heard,
	).Replace(w.summary.in(language))
	if e.onGateway() {
		summary = fmt.Sprintf(wordOn.in(language), e.Node, summary)
	}
	return oneLine(summary), w.advice.in(language)
}

func oneLine(text string) string { return supervise.OneLine(strings.ToValidUTF8(text, "?")) }

// number groups thousands.
func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// span returns a length of time in the largest unit that it has two of.
func span(length time.Duration, language Language) string {
	for _, unit := range []struct {
		size time.Duration
		name words
	}{{day, words{"days", "天"}}, {time.Hour, words{"hours", "小时"}}, {time.Minute, words{"minutes", "分钟"}}} {
		if length >= 2*unit.size {
			return number(int64(length/unit.size)) + " " + unit.name.in(language)
		}
	}
	return number(int64(max(length, 0)/time.Second)) + words{" s", " 秒"}.in(language)
}
