package awssim

import (
	"slices"
	"strconv"
	"time"
)

// Session is a role that has been assumed.
type Session struct {
	RoleARN, ExternalID string
	// AccessKey is in the signature of each request that is made with it.
	AccessKey   string
	Began, Ends time.Time
}

// Sessions returns them all, oldest first.
func (c *Cloud) Sessions() []Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sessions)
}

func (c *Cloud) assumeRole(r *request) *apiError {
	lasts := time.Duration(r.number("DurationSeconds", 3600)) * time.Second
	if lasts > time.Hour {
		return invalid("A role that another role assumes lasts an hour at most.")
	}
	session := Session{
		RoleARN: r.Get("RoleArn"), ExternalID: r.Get("ExternalId"), AccessKey: "SESSION" + strconv.Itoa(c.nextSerial()),
		Began: r.now, Ends: r.now.Add(lasts),
	}
	c.sessions = append(c.sessions, session)
	r.out.element("Credentials", func() {
		r.out.text("AccessKeyId", session.AccessKey)
		r.out.text("SecretAccessKey", "simulated")
		r.out.text("SessionToken", "simulated")
		r.out.text("Expiration", r.timestamp(session.Ends))
	})
	return nil
}
